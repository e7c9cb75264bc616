"""Detects which instruction sets (ISAs) this CPU supports."""

cdef extern from "cpu.h" namespace "cw":
    bint has_avx512()
    bint has_avx2()
    bint has_neon()


def get_supported_isas() -> list[str]:
    """Return the names of the ISAs whose kernels this CPU can run, fastest first."""
    if has_neon():
        return ["neon"]
    return ["avx512"] * has_avx512() + ["avx2"] * has_avx2() + ["portable"]
