parameters { real x; }
model { x ~ normal(3, 1); }
