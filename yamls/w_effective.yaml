# A Cobaya run (lenscov format version 1). `cobaya-doc NAME` lists a component's options.

theory:
  cobaya_lenscov.CAMBEmulator: {experiment: cmb_s4, widen: 1.0}

likelihood:
  cobaya_lenscov.PCEffectiveLikelihood: {file: cmb_s4_effective}

params:
  theta_star_100:
    prior: {min: 0.9, max: 1.2}
    ref: {dist: norm, loc: 1.04174, scale: 5.9e-06}
    proposal: 5.93e-05
    latex: 100\theta_*
    drop: true
  thetastar: {value: 'lambda theta_star_100: theta_star_100 / 100', derived: false}
  omch2:
    prior: {min: 0.05, max: 0.25}
    ref: {dist: norm, loc: 0.1197, scale: 4.2e-05}
    proposal: 0.000422
    latex: \Omega_c h^2
  ombh2:
    prior: {min: 0.01, max: 0.04}
    ref: {dist: norm, loc: 0.0222, scale: 2.1e-06}
    proposal: 2.06e-05
    latex: \Omega_b h^2
  ns:
    prior: {min: 0.8, max: 1.2}
    ref: {dist: norm, loc: 0.9655, scale: 0.00014}
    proposal: 0.00142
    latex: n_s
  logA:
    prior: {min: 2.0, max: 4.0}
    ref: {dist: norm, loc: 3.089222617, scale: 0.00035}
    proposal: 0.00349
    latex: \ln(10^{10} A_s)
    drop: true
  As: {value: 'lambda logA: 1e-10 * np.exp(logA)', derived: false}
  tau:
    prior: {min: 0.01, max: 0.2}
    ref: {dist: norm, loc: 0.06, scale: 0.00017}
    proposal: 0.0017
    latex: \tau
  w:
    prior: {min: -2.5, max: -0.5}
    ref: {dist: norm, loc: -1.0, scale: 0.012}
    proposal: 0.115
    latex: w
  mnu: 0.06
  H0: {latex: H_0}
  omegam: {latex: \Omega_m}
  sigma8: {latex: \sigma_8}

sampler:
  mcmc:
    Rminus1_stop: 0.01
    learn_every: 400d
    oversample_power: 0
    covmat_params: [theta_star_100, omch2, ombh2, ns, logA, tau, w]
    covmat:
    - [3.5121e-09, -1.142154e-08, -1.021176e-11, 3.892148e-08, -1.81401e-08, 9.145327e-09, -2.785055e-06]
    - [-1.142154e-08, 1.780104e-07, -4.415184e-10, -4.158186e-07, 2.45166e-07, -1.457452e-07, 4.277016e-05]
    - [-1.021176e-11, -4.415184e-10, 4.223038e-10, -1.268993e-08, 3.833316e-09, -3.843176e-10, -2.173669e-07]
    - [3.892148e-08, -4.158186e-07, -1.268993e-08, 2.005482e-06, -1.271751e-06, 3.666731e-07, -9.897822e-05]
    - [-1.81401e-08, 2.45166e-07, 3.833316e-09, -1.271751e-06, 1.215554e-05, 5.339293e-06, 0.0002197261]
    - [9.145327e-09, -1.457452e-07, -3.843176e-10, 3.666731e-07, 5.339293e-06, 2.89622e-06, 4.389781e-05]
    - [-2.785055e-06, 4.277016e-05, -2.173669e-07, -9.897822e-05, 0.0002197261, 4.389781e-05, 0.0132267]

output: chains/w_effective
