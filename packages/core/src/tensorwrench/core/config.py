"""An import path kept for code written against torchwrench, where it has no public names either."""
