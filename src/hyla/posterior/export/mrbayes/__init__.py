"""A tree run as the files that MrBayes's `mcmc`, `sump` and `sumt` write."""
