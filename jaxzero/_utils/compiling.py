"""Options for XLA's compiler."""

import jax


def less_optimised(level: int) -> dict[str, str | int | bool]:
    """Returns options that make XLA compile faster. Use `level` 0 for a program that runs once."""
    options: dict[str, str | int | bool] = {
        "xla_backend_optimization_level": level,
        "xla_llvm_disable_expensive_passes": True,
    }
    if jax.__version_info__ < (0, 11):  # Later versions refuse it.
        options["xla_cpu_use_fusion_emitters"] = False
    return options
