"""The figures and numbers of Motloch & Hu (2017), as a thin layer over the library."""
