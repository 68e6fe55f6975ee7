from .components.emulator import CAMBEmulator as CAMBEmulator
from .components.likelihoods import GaussCovCMB as GaussCovCMB
from .components.likelihoods import LensCovCMB as LensCovCMB
from .core.covariance import Covariance as Covariance
from .core.emulator import Emulator as Emulator
from .core.experiment import Experiment as Experiment
from .core.lensing import LensingOperator as LensingOperator
from .errors import LensCovError as LensCovError
from .files.experiment_file import load_experiment as load_experiment
from .products.covariances import covariance as covariance
from .products.emulators import emulate as emulate
from .products.likelihoods import likelihood as likelihood
from .products.theory import theory as theory
from .core.forecast import Forecast as Forecast
from .core.skies import Skies as Skies
from .files.sky_files import load_skies as load_skies
from .products.forecasts import forecast as forecast
from .simulation.accuracy import interpolation_bias as interpolation_bias
from .simulation.accuracy import spectra_bias as spectra_bias
from .simulation.batches import simulate as simulate
from .simulation.maps import measure_map as measure_map

__version__: str
