"""Programs in the BUGS language, as JAGS reads them."""
