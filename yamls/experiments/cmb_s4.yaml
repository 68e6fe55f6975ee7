# The idealised CMB-S4 of Motloch & Hu 2017, section II A: full sky, no foregrounds, no delensing.
fsky: 1.0
spectra: {TT: [2, 3000], TE: [2, 3000], EE: [2, 3000], BB: [2, 3000]}
noise:
  T: {uk_arcmin: 1.0, beam_fwhm_arcmin: 1.0}
  P: {uk_arcmin: 1.4, beam_fwhm_arcmin: 1.0}
