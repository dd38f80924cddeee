// Brownian motion at the tips, from one standard normal for each fork's contrast and one for the root.
// Every node comes before its parent, the tips first.
matrix brownian_tips(matrix z, array[] int parent, vector weight) {
  int S = rows(z);
  int M = size(parent);
  matrix[M, cols(z)] value;
  for (k in 1:cols(z)) {
    value[M, k] = weight[M] * z[S, k];
    for (back in 1:(M - 1)) {
      int node = M - back;
      value[node, k] = value[parent[node], k] + weight[node] * z[parent[node] - S, k];
    }
  }
  return value[1:S];
}
