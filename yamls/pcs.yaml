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
    - [3.994257e-09, -1.697532e-08, 3.106088e-11, 4.770777e-08, -3.448394e-08, 7.296382e-09, -1.044685e-07, 7.531723e-10, -2.924063e-06, 2.478256e-06, -3.19096e-06]
    - [-1.697532e-08, 2.841934e-07, -1.28834e-09, -5.745332e-07, 5.748382e-07, -1.032474e-07, -6.631592e-08, 2.254902e-06, -2.766772e-07, -5.507358e-06, 2.883703e-05]
    - [3.106088e-11, -1.28834e-09, 4.295928e-10, -1.158249e-08, 1.954738e-09, -3.66374e-10, -8.199082e-08, 3.160738e-07, 1.069563e-07, 3.504493e-07, -5.894202e-07]
    - [4.770777e-08, -5.745332e-07, -1.158249e-08, 2.277864e-06, -1.782085e-06, 3.046882e-07, 3.72488e-08, -1.040854e-05, 4.575153e-07, 3.295055e-05, -9.896621e-05]
    - [-3.448394e-08, 5.748382e-07, 1.954738e-09, -1.782085e-06, 1.306751e-05, 5.418109e-06, 1.124624e-06, 1.370766e-06, -1.7571e-06, -1.451805e-05, 6.601747e-05]
    - [7.296382e-09, -1.032474e-07, -3.66374e-10, 3.046882e-07, 5.418109e-06, 2.89197e-06, -1.40066e-07, -7.757622e-07, 4.434305e-07, 3.796954e-06, -1.567051e-05]
    - [-1.044685e-07, -6.631592e-08, -8.199082e-08, 3.72488e-08, 1.124624e-06, -1.40066e-07, 0.005224602, -3.407541e-07, 9.38836e-07, -1.56035e-06, -3.507916e-06]
    - [7.531723e-10, 2.254902e-06, 3.160738e-07, -1.040854e-05, 1.370766e-06, -7.757622e-07, -3.407541e-07, 0.02042522, 5.152645e-09, -7.139038e-06, -9.006819e-06]
    - [-2.924063e-06, -2.766772e-07, 1.069563e-07, 4.575153e-07, -1.7571e-06, 4.434305e-07, 9.38836e-07, 5.152645e-09, 0.0636677, 1.953778e-05, 3.541307e-05]
    - [2.478256e-06, -5.507358e-06, 3.504493e-07, 3.295055e-05, -1.451805e-05, 3.796954e-06, -1.56035e-06, -7.139038e-06, 1.953778e-05, 0.09806012, -7.264727e-05]
    - [-3.19096e-06, 2.883703e-05, -5.894202e-07, -9.896621e-05, 6.601747e-05, -1.567051e-05, -3.507916e-06, -9.006819e-06, 3.541307e-05, -7.264727e-05, 0.4896551]

output: chains/pcs
