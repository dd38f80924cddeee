"""Models whose posteriors are known exactly, by quadrature, symmetry or conjugacy."""
