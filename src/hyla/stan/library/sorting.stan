// Sorting and order statistics, and sparse matrices in compressed rows.

// A merge sort, from the bottom up. Ties keep their order.
array[] int ascending_(vector x) {
  int n = rows(x);
  array[n] int order = linspaced_int_array(n, 1, max(n, 1));
  array[n] int merged;
  int width = 1;
  while (width < n) {
    for (pair in 0:((n - 1) %/% (2 * width))) {
      int left = 2 * width * pair + 1;
      int middle = min(left + width, n + 1);
      int right = middle;
      int last = min(middle + width - 1, n);
      for (k in (2 * width * pair + 1):last) {
        if (right > last || (left < middle && !(x[order[right]] < x[order[left]]))) {
          merged[k] = order[left];
          left += 1;
        } else {
          merged[k] = order[right];
          right += 1;
        }
      }
    }
    order = merged;
    width *= 2;
  }
  return order;
}

int rank_(vector x, int position) {
  int below = 0;
  for (i in 1:rows(x)) below += x[i] < x[position];
  return below;
}

array[] real quantiles_(vector x, array[] real shares) {
  vector[rows(x)] sorted = sort_asc(x);
  array[size(shares)] real found;
  for (k in 1:size(shares)) {
    if (!(shares[k] >= 0 && shares[k] <= 1)) reject("a probability is ", shares[k]);
    real place = 1 + shares[k] * (rows(x) - 1);
    int below = to_int(place);
    found[k] = sorted[below] + (place - below) * (sorted[min(below + 1, rows(x))] - sorted[below]);
  }
  return found;
}

tuple(vector, array[] int, array[] int) csr_extract(matrix A) {
  int count = 0;
  for (x in A) count += x != 0;
  vector[count] values;
  array[count] int columns;
  array[rows(A) + 1] int starts;
  int next = 1;
  for (i in 1:rows(A)) {
    starts[i] = next;
    for (j in 1:cols(A))
      if (A[i, j] != 0) {
        values[next] = A[i, j];
        columns[next] = j;
        next += 1;
      }
  }
  starts[rows(A) + 1] = next;
  return (values, columns, starts);
}

vector csr_extract_w(matrix A) {
  return csr_extract(A).1;
}

array[] int csr_extract_v(matrix A) {
  return csr_extract(A).2;
}

array[] int csr_extract_u(matrix A) {
  return csr_extract(A).3;
}

matrix csr_to_dense_matrix(int m, int n, vector values, array[] int columns, array[] int starts) {
  matrix[m, n] A = rep_matrix(0, m, n);
  for (i in 1:m)
    for (k in starts[i]:(starts[i + 1] - 1)) A[i, columns[k]] = values[k];
  return A;
}

vector csr_matrix_times_vector(int m, int n, vector values, array[] int columns, array[] int starts, vector b) {
  vector[m] product;
  if (rows(b) != n) fatal_error(b, " has size ", rows(b), ", but the matrix has ", n, " columns");
  if (size(starts) != m + 1) fatal_error(starts, " has size ", size(starts), ", but the matrix has ", m, " rows");
  for (i in 1:m) {
    real total = 0;
    for (k in starts[i]:(starts[i + 1] - 1)) total += values[k] * b[columns[k]];
    product[i] = total;
  }
  return product;
}
