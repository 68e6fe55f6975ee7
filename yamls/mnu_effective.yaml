# A Cobaya run (lenscov format version 1). `cobaya-doc NAME` lists a component's options.

theory:
  cobaya_lenscov.CAMBEmulator: {experiment: cmb_s4, widen: 1.0}

likelihood:
  cobaya_lenscov.PCEffectiveLikelihood: {file: cmb_s4_effective}

params:
  theta_star_100:
    prior: {min: 0.9, max: 1.2}
    ref: {dist: norm, loc: 1.04174, scale: 6.1e-06}
    proposal: 6.09e-05
    latex: 100\theta_*
    drop: true
  thetastar: {value: 'lambda theta_star_100: theta_star_100 / 100', derived: false}
  omch2:
    prior: {min: 0.05, max: 0.25}
    ref: {dist: norm, loc: 0.1197, scale: 5.3e-05}
    proposal: 0.000531
    latex: \Omega_c h^2
  ombh2:
    prior: {min: 0.01, max: 0.04}
    ref: {dist: norm, loc: 0.0222, scale: 2.1e-06}
    proposal: 2.07e-05
    latex: \Omega_b h^2
  ns:
    prior: {min: 0.8, max: 1.2}
    ref: {dist: norm, loc: 0.9655, scale: 0.00015}
    proposal: 0.00148
    latex: n_s
  logA:
    prior: {min: 2.0, max: 4.0}
    ref: {dist: norm, loc: 3.089222617, scale: 0.00036}
    proposal: 0.00362
    latex: \ln(10^{10} A_s)
    drop: true
  As: {value: 'lambda logA: 1e-10 * np.exp(logA)', derived: false}
  tau:
    prior: {min: 0.01, max: 0.2}
    ref: {dist: norm, loc: 0.06, scale: 0.00017}
    proposal: 0.0017
    latex: \tau
  mnu:
    prior: {min: 0.0, max: 0.5}
    ref: {dist: norm, loc: 0.06, scale: 0.0034}
    proposal: 0.0342
    latex: \sum m_\nu
  w: -1.0
  H0: {latex: H_0}
  omegam: {latex: \Omega_m}
  sigma8: {latex: \sigma_8}

sampler:
  mcmc:
    Rminus1_stop: 0.01
    learn_every: 400d
    oversample_power: 0
    covmat_params: [theta_star_100, omch2, ombh2, ns, logA, tau, mnu]
    covmat:
    - [3.703065e-09, -1.614817e-08, 3.115549e-11, 4.493276e-08, -3.153002e-08, 7.406972e-09, -9.539794e-07]
    - [-1.614817e-08, 2.822873e-07, -1.277879e-09, -5.701007e-07, 5.884622e-07, -9.370729e-08, 1.685176e-05]
    - [3.115549e-11, -1.277879e-09, 4.284986e-10, -1.130669e-08, 7.575434e-10, -8.938112e-10, -1.069297e-07]
    - [4.493276e-08, -5.701007e-07, -1.130669e-08, 2.192333e-06, -1.68811e-06, 3.158476e-07, -3.295195e-05]
    - [-3.153002e-08, 5.884622e-07, 7.575434e-10, -1.68811e-06, 1.30833e-05, 5.452761e-06, 7.320696e-05]
    - [7.406972e-09, -9.370729e-08, -8.938112e-10, 3.158476e-07, 5.452761e-06, 2.905657e-06, 1.347608e-05]
    - [-9.539794e-07, 1.685176e-05, -1.069297e-07, -3.295195e-05, 7.320696e-05, 1.347608e-05, 0.001170675]

output: chains/mnu_effective
