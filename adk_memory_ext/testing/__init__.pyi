from .basic_contract import BasicServiceContract as BasicServiceContract
from .extended_contract import ExtendedServiceContract as ExtendedServiceContract
from .fakes import FakeClock as FakeClock
from .fakes import HashEmbedder as HashEmbedder
from .fakes import ScriptedModel as ScriptedModel
from .full_contract import MemoryServiceContract as MemoryServiceContract
from .store_contract import StoreContract as StoreContract
from .vector_store_contract import VectorStoreContract as VectorStoreContract
