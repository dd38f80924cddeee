// Within a series, the residuals i > j have the covariance sigma[i] * sigma[j] * next * decay^(i - j - 1), and each
// has the variance square(sigma) * same + square(se). One number then sums up the past, so no matrix is needed.
// `order` lists the rows series by series, and `follows` is 0 at the first of each. The result has each row's
// deviation from its mean given the rows before it, and the variance of that.
matrix decaying_innovations(vector residuals, vector sigma, vector se, real same, real next, real decay,
                            array[] int order, vector follows) {
  matrix[size(order), 2] found;
  real expected = 0;
  real explained = 0;
  for (n in order) {
    expected *= follows[n];
    explained *= follows[n];
    real deviation = residuals[n] - sigma[n] * expected;
    real spread = square(sigma[n]) * (same - explained) + square(se[n]);
    real shared = sigma[n] * (next - decay * explained);
    real gain = shared / spread;
    expected = decay * expected + gain * deviation;
    explained = square(decay) * explained + gain * shared;
    found[n, 1] = deviation;
    found[n, 2] = spread;
  }
  return found;
}
// The residuals that have these standard scores, with a sigma of 1 and no se.
vector decaying_residuals(vector scores, real same, real next, real decay, array[] int order, vector follows) {
  vector[size(order)] found;
  real expected = 0;
  real explained = 0;
  for (n in order) {
    expected *= follows[n];
    explained *= follows[n];
    real spread = sqrt(same - explained);
    real gain = (next - decay * explained) / spread;
    found[n] = expected + spread * scores[n];
    expected = decay * expected + gain * scores[n];
    explained = square(decay) * explained + square(gain);
  }
  return found;
}
