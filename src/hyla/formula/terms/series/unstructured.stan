// For each set of times in turn, the rows of the Cholesky factor of their correlations, or of its inverse.
// The last column has the diagonal of the factor itself.
matrix stacked_factors(matrix root, array[] int lengths, array[] int times, int is_inverse) {
  matrix[rows(root), rows(root)] correlations = multiply_lower_tri_self_transpose(root);
  matrix[size(times), rows(root) + 1] found = rep_matrix(0, size(times), rows(root) + 1);
  int before = 0;
  for (count in lengths) {
    array[count] int own = times[(before + 1):(before + count)];
    matrix[count, count] part = cholesky_decompose(correlations[own, own]);
    found[(before + 1):(before + count), rows(root) + 1] = diagonal(part);
    if (is_inverse) part = mdivide_left_tri_low(part, identity_matrix(count));
    found[(before + 1):(before + count), 1:count] = part;
    before += count;
  }
  return found;
}
