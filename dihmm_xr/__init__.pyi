from .errors import DihmmError as DihmmError
from .errors import InputError as InputError
from .errors import StoreError as StoreError
