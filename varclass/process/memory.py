"""Recognising a lack of memory. Libraries report it in many ways, and none may be imported to ask."""

import errno
import resource

_GPU_WORDS = ("CUDA out of memory", "CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED")
_THREAD_WORDS = ("can't start new thread", "Failed to launch worker thread")
_MEMORY_WORDS = ("DefaultCPUAllocator", "std::bad_alloc", "Cannot allocate memory")
_LIBRARY_WORDS = ("failed to map segment from shared object", "cannot map zero-fill pages")


def memory_complaint(error: BaseException | None) -> str | None:
    """One line with a remedy, if this error or one behind it came from a lack of memory."""
    while error:
        # Only a library's own kinds of error are read: others may quote the user's input.
        text = str(error) if isinstance(error, RuntimeError | ImportError) or _is_from_library(error) else ""
        if any(words in text for words in _GPU_WORDS):
            return "out of GPU memory; stop other work on the GPU, or use --device cpu"
        if any(words in text for words in _THREAD_WORDS):
            return "out of memory or threads; give the job more (see ulimit -v and -u), or use fewer --threads"
        if (
            isinstance(error, MemoryError)
            or getattr(error, "errno", None) == errno.ENOMEM
            or any(words in text for words in _MEMORY_WORDS)
            # Without a limit, the likelier cause is a disk mounted noexec.
            or (any(words in text for words in _LIBRARY_WORDS) and _is_memory_limited())
        ):
            return "out of memory; give the job more, or use fewer --threads or a smaller input"
        error = error.__cause__ or error.__context__
    return None


def _is_from_library(error: BaseException) -> bool:
    """ctypes raises an OSError without a number when it can't load one."""
    return type(error).__name__ == "ArrowException" or (isinstance(error, OSError) and error.errno is None)


def _is_memory_limited() -> bool:
    limits = resource.RLIMIT_AS, resource.RLIMIT_DATA
    return any(resource.getrlimit(limit)[0] != resource.RLIM_INFINITY for limit in limits)
