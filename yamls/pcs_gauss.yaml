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
    - [4.03951e-09, -1.725838e-08, 3.039033e-11, 4.791333e-08, -3.448326e-08, 7.359622e-09, -3.331285e-07, 1.110732e-08, -3.462768e-06, 2.215561e-06, -3.781976e-06]
    - [-1.725838e-08, 2.812778e-07, -1.150173e-09, -5.778116e-07, 5.711029e-07, -1.02959e-07, 2.227455e-06, 2.551309e-06, 8.394093e-06, -1.212102e-06, 4.14113e-05]
    - [3.039033e-11, -1.150173e-09, 4.232253e-10, -1.163615e-08, 2.193113e-09, -4.050666e-10, 2.754841e-08, 2.422405e-07, -6.201733e-09, 3.556793e-07, -8.673515e-07]
    - [4.791333e-08, -5.778116e-07, -1.163615e-08, 2.270353e-06, -1.770868e-06, 3.039974e-07, 1.65927e-06, -1.110236e-05, 4.901495e-06, 4.253639e-05, -8.389229e-05]
    - [-3.448326e-08, 5.711029e-07, 2.193113e-09, -1.770868e-06, 1.305381e-05, 5.420305e-06, -6.529107e-06, 6.201061e-06, 1.574112e-06, -1.899847e-05, 6.38165e-05]
    - [7.359622e-09, -1.02959e-07, -4.050666e-10, 3.039974e-07, 5.420305e-06, 2.891711e-06, 4.784974e-08, -1.102562e-06, -6.234079e-07, 4.235149e-06, -1.628782e-05]
    - [-3.331285e-07, 2.227455e-06, 2.754841e-08, 1.65927e-06, -6.529107e-06, 4.784974e-08, 0.002253407, -0.002438543, 0.0001982148, -0.0003398953, 0.0004363311]
    - [1.110732e-08, 2.551309e-06, 2.422405e-07, -1.110236e-05, 6.201061e-06, -1.102562e-06, -0.002438543, 0.01017403, 0.004726657, -0.001795615, -0.001056391]
    - [-3.462768e-06, 8.394093e-06, -6.201733e-09, 4.901495e-06, 1.574112e-06, -6.234079e-07, 0.0001982148, 0.004726657, 0.05992342, 0.005840297, 0.001768453]
    - [2.215561e-06, -1.212102e-06, 3.556793e-07, 4.253639e-05, -1.899847e-05, 4.235149e-06, -0.0003398953, -0.001795615, 0.005840297, 0.09687717, -0.0005984416]
    - [-3.781976e-06, 4.14113e-05, -8.673515e-07, -8.389229e-05, 6.38165e-05, -1.628782e-05, 0.0004363311, -0.001056391, 0.001768453, -0.0005984416, 0.4862992]

output: chains/pcs_gauss
