parameters { real x; }
model { target += log_mix(0.4, normal_lpdf(x | -4, 0.3), normal_lpdf(x | 4, 0.3)); }
