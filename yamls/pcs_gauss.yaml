# A Cobaya run (lenscov format version 1). `cobaya-doc NAME` lists a component's options.

theory:
  cobaya_lenscov.CAMBEmulator: {widen: 1.0}
  cobaya_lenscov.LensPCTheory: {components: 5}

likelihood:
  cobaya_lenscov.GaussCovCMB: {experiment: cmb_s4, data: fiducial}

params:
  theta_star_100:
    prior: {min: 0.9, max: 1.2}
    ref: {dist: norm, loc: 1.04174, scale: 6.4e-06}
    proposal: 6.36e-05
    latex: 100\theta_*
    drop: true
  thetastar: {value: 'lambda theta_star_100: theta_star_100 / 100', derived: false}
  omch2:
    prior: {min: 0.05, max: 0.25}
    ref: {dist: norm, loc: 0.1197, scale: 5.3e-05}
    proposal: 0.00053
    latex: \Omega_c h^2
  ombh2:
    prior: {min: 0.01, max: 0.04}
    ref: {dist: norm, loc: 0.0222, scale: 2.1e-06}
    proposal: 2.06e-05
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
    prior: {min: -0.38, max: 0.38}
    ref: {dist: norm, loc: 0.0, scale: 0.0047}
    proposal: 0.0475
    latex: \Theta^{(1)}
  Theta2:
    prior: {min: -0.81, max: 0.81}
    ref: {dist: norm, loc: 0.0, scale: 0.01}
    proposal: 0.101
    latex: \Theta^{(2)}
  Theta3:
    prior: {min: -2.0, max: 2.0}
    ref: {dist: norm, loc: 0.0, scale: 0.024}
    proposal: 0.245
    latex: \Theta^{(3)}
  Theta4:
    prior: {min: -2.5, max: 2.5}
    ref: {dist: norm, loc: 0.0, scale: 0.031}
    proposal: 0.311
    latex: \Theta^{(4)}
  Theta5:
    prior: {min: -5.6, max: 5.6}
    ref: {dist: norm, loc: 0.0, scale: 0.07}
    proposal: 0.697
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
    - [4.039558e-09, -1.725892e-08, 3.038081e-11, 4.79152e-08, -3.448742e-08, 7.358523e-09, -3.330793e-07, 1.097976e-08, -3.462636e-06, 2.215955e-06, -3.781966e-06]
    - [-1.725892e-08, 2.812766e-07, -1.150327e-09, -5.777999e-07, 5.710959e-07, -1.029568e-07, 2.22646e-06, 2.553914e-06, 8.398916e-06, -1.23453e-06, 4.137415e-05]
    - [3.038081e-11, -1.150327e-09, 4.232194e-10, -1.163536e-08, 2.191646e-09, -4.053918e-10, 2.752757e-08, 2.422975e-07, -5.98974e-09, 3.549849e-07, -8.685932e-07]
    - [4.79152e-08, -5.777999e-07, -1.163536e-08, 2.270279e-06, -1.770776e-06, 3.040064e-07, 1.663107e-06, -1.111214e-05, 4.877684e-06, 4.263359e-05, -8.372656e-05]
    - [-3.448742e-08, 5.710959e-07, 2.191646e-09, -1.770776e-06, 1.305392e-05, 5.420401e-06, -6.537029e-06, 6.222069e-06, 1.615139e-06, -1.917595e-05, 6.357675e-05]
    - [7.358523e-09, -1.029568e-07, -4.053918e-10, 3.040064e-07, 5.420401e-06, 2.891762e-06, 4.589665e-08, -1.097185e-06, -6.148814e-07, 4.196157e-06, -1.632275e-05]
    - [-3.330793e-07, 2.22646e-06, 2.752757e-08, 1.663107e-06, -6.537029e-06, 4.589665e-08, 0.002253489, -0.00243877, 0.0001985895, -0.0003395952, 0.0004359564]
    - [1.097976e-08, 2.553914e-06, 2.422975e-07, -1.111214e-05, 6.222069e-06, -1.097185e-06, -0.00243877, 0.01017464, 0.004725746, -0.001796292, -0.001055336]
    - [-3.462636e-06, 8.398916e-06, -5.98974e-09, 4.877684e-06, 1.615139e-06, -6.148814e-07, 0.0001985895, 0.004725746, 0.05991841, 0.005855179, 0.001796232]
    - [2.215955e-06, -1.23453e-06, 3.549849e-07, 4.263359e-05, -1.917595e-05, 4.196157e-06, -0.0003395952, -0.001796292, 0.005855179, 0.09685161, -0.0006609229]
    - [-3.781966e-06, 4.137415e-05, -8.685932e-07, -8.372656e-05, 6.357675e-05, -1.632275e-05, 0.0004359564, -0.001055336, 0.001796232, -0.0006609229, 0.4861571]

output: chains/pcs_gauss
