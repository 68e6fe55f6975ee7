# A Cobaya run (lenscov format version 1). `cobaya-doc NAME` lists a component's options.

theory:
  cobaya_lenscov.CAMBEmulator: {widen: 1.0}
  cobaya_lenscov.LensPCTheory: {components: 5}

likelihood:
  cobaya_lenscov.LensCovCMB: {experiment: cmb_s4, data: fiducial}

params:
  theta_star_100:
    prior: {min: 0.9, max: 1.2}
    ref: {dist: norm, loc: 1.04174, scale: 6.3e-06}
    proposal: 6.32e-05
    latex: 100\theta_*
    drop: true
  thetastar: {value: 'lambda theta_star_100: theta_star_100 / 100', derived: false}
  omch2:
    prior: {min: 0.05, max: 0.25}
    ref: {dist: norm, loc: 0.1197, scale: 5.3e-05}
    proposal: 0.000533
    latex: \Omega_c h^2
  ombh2:
    prior: {min: 0.01, max: 0.04}
    ref: {dist: norm, loc: 0.0222, scale: 2.1e-06}
    proposal: 2.07e-05
    latex: \Omega_b h^2
  ns:
    prior: {min: 0.8, max: 1.2}
    ref: {dist: norm, loc: 0.9655, scale: 0.00015}
    proposal: 0.00151
    latex: n_s
  logA:
    prior: {min: 2.0, max: 4.0}
    ref: {dist: norm, loc: 3.089222617, scale: 0.00036}
    proposal: 0.00361
    latex: \ln(10^{10} A_s)
    drop: true
  As: {value: 'lambda logA: 1e-10 * np.exp(logA)', derived: false}
  tau:
    prior: {min: 0.01, max: 0.2}
    ref: {dist: norm, loc: 0.06, scale: 0.00017}
    proposal: 0.0017
    latex: \tau
  Theta1:
    prior: {min: -0.58, max: 0.58}
    ref: {dist: norm, loc: 0.0, scale: 0.0072}
    proposal: 0.0723
    latex: \Theta^{(1)}
  Theta2:
    prior: {min: -1.1, max: 1.1}
    ref: {dist: norm, loc: 0.0, scale: 0.014}
    proposal: 0.143
    latex: \Theta^{(2)}
  Theta3:
    prior: {min: -2.0, max: 2.0}
    ref: {dist: norm, loc: 0.0, scale: 0.025}
    proposal: 0.252
    latex: \Theta^{(3)}
  Theta4:
    prior: {min: -2.5, max: 2.5}
    ref: {dist: norm, loc: 0.0, scale: 0.031}
    proposal: 0.313
    latex: \Theta^{(4)}
  Theta5:
    prior: {min: -5.6, max: 5.6}
    ref: {dist: norm, loc: 0.0, scale: 0.07}
    proposal: 0.7
    latex: \Theta^{(5)}
  mnu: 0.06
  w: -1.0
  H0: {latex: H_0}
  omegam: {latex: \Omega_m}
  sigma8: {latex: \sigma_8}

sampler:
  mcmc:
    Rminus1_stop: 0.01
    learn_every: 400d
    oversample_power: 0
    covmat_params: [theta_star_100, omch2, ombh2, ns, logA, tau, Theta1, Theta2, Theta3, Theta4, Theta5]
    covmat:
    - [3.994127e-09, -1.697427e-08, 3.109284e-11, 4.77029e-08, -3.447424e-08, 7.298902e-09, -1.045547e-07, 1.224439e-09, -2.924037e-06, 2.476384e-06, -3.193126e-06]
    - [-1.697427e-08, 2.841959e-07, -1.288378e-09, -5.745359e-07, 5.748462e-07, -1.032484e-07, -6.430448e-08, 2.250518e-06, -2.854835e-07, -5.465245e-06, 2.890473e-05]
    - [3.109284e-11, -1.288378e-09, 4.295876e-10, -1.158209e-08, 1.954476e-09, -3.664044e-10, -8.193806e-08, 3.159348e-07, 1.067524e-07, 3.515473e-07, -5.877594e-07]
    - [4.77029e-08, -5.745359e-07, -1.158209e-08, 2.277841e-06, -1.782062e-06, 3.047034e-07, 2.860967e-08, -1.03878e-05, 4.928684e-07, 3.276926e-05, -9.925126e-05]
    - [-3.447424e-08, 5.748462e-07, 1.954476e-09, -1.782062e-06, 1.306735e-05, 5.418011e-06, 1.141906e-06, 1.332248e-06, -1.836782e-06, -1.415979e-05, 6.648404e-05]
    - [7.298902e-09, -1.032484e-07, -3.664044e-10, 3.047034e-07, 5.418011e-06, 2.891922e-06, -1.359439e-07, -7.850536e-07, 4.231517e-07, 3.881489e-06, -1.558878e-05]
    - [-1.045547e-07, -6.430448e-08, -8.193806e-08, 2.860967e-08, 1.141906e-06, -1.359439e-07, 0.005224678, 1.62084e-11, -3.175928e-12, 4.367242e-12, 4.765255e-12]
    - [1.224439e-09, 2.250518e-06, 3.159348e-07, -1.03878e-05, 1.332248e-06, -7.850536e-07, 1.62084e-11, 0.02042319, -3.857022e-12, 5.702387e-12, 5.083233e-12]
    - [-2.924037e-06, -2.854835e-07, 1.067524e-07, 4.928684e-07, -1.836782e-06, 4.231517e-07, -3.175928e-12, -3.857022e-12, 0.06367433, -1.025254e-12, -1.068136e-12]
    - [2.476384e-06, -5.465245e-06, 3.515473e-07, 3.276926e-05, -1.415979e-05, 3.881489e-06, 4.367242e-12, 5.702387e-12, -1.025254e-12, 0.09809041, 1.583063e-12]
    - [-3.193126e-06, 2.890473e-05, -5.877594e-07, -9.925126e-05, 6.648404e-05, -1.558878e-05, 4.765255e-12, 5.083233e-12, -1.068136e-12, 1.583063e-12, 0.4898164]

output: chains/pcs
