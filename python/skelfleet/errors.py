"""The exceptions that skelfleet raises."""


class SkelfleetError(Exception):
    """The base of all of them."""


class ParameterError(SkelfleetError, ValueError):
    """An argument has no meaning, or cannot be honoured."""


class InputError(SkelfleetError, ValueError):
    """An array, a skeleton or a volume cannot be used."""


class DimensionError(InputError):
    """An array has too many axes."""


class StorageError(SkelfleetError, OSError):
    """A store or a queue refused a request."""


class JobError(SkelfleetError):
    """A job was refused or is missing, or it ended without its skeletons."""
