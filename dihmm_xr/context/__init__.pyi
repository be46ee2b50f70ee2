from .experiments import EXPERIMENTS as EXPERIMENTS
from .experiments import experiment as experiment
from .fitting import fit as fit
from .fitting import load as load
from .schedules import schedule as schedule
from .scoring import log_likelihood as log_likelihood
from .simulation import simulate as simulate
from .wording import describe as describe
