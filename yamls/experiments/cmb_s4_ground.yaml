# CMB-S4 from the ground, as in Appendix B of Motloch & Hu 2017. The paper adds a prior of 0.01 on
# tau, which is not part of an experiment: pass --prior tau=0.01.
fsky: 0.4
spectra: {TT: [30, 3000], TE: [30, 3000], EE: [30, 3000], BB: [30, 3000]}
noise:
  T: {uk_arcmin: 1.0, beam_fwhm_arcmin: 1.0}
  P: {uk_arcmin: 1.4, beam_fwhm_arcmin: 1.0}
