parameters { real<lower=0, upper=1> p; }
model { 6 ~ binomial(9, p); }
