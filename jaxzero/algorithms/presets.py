"""Named settings. `docs/benchmarks.md` gives what each measured one reaches."""

from jaxzero.algorithms.alphazero import presets as alphazero
from jaxzero.algorithms.common.presets import Preset
from jaxzero.algorithms.deep_cfr import presets as deep_cfr
from jaxzero.algorithms.dqn import presets as dqn
from jaxzero.algorithms.muzero import presets as muzero
from jaxzero.algorithms.ppo import presets as ppo
from jaxzero.errors import unknown

PRESETS = alphazero.PRESETS | muzero.PRESETS | dqn.PRESETS | deep_cfr.PRESETS | ppo.PRESETS
"""The presets that are written out. `all_presets` adds the accelerator forms that are derived."""
ACCELERATOR = "-accelerator"


def accelerator_form(name: str) -> str:
    """Returns the name of the accelerator form of the preset `name`, which may be itself."""
    return name.removesuffix(ACCELERATOR) + ACCELERATOR


def all_presets() -> dict[str, Preset]:
    """Returns `PRESETS`, and a derived `NAME-accelerator` for each that has none written out."""
    derived = {
        accelerator_form(name): preset._replace(
            description=f"{name}, scaled to fill one GPU or TPU (unmeasured)", scaled=True
        )
        for name, preset in PRESETS.items()
        if accelerator_form(name) not in PRESETS
    }
    return PRESETS | derived


def preset_named(name: str) -> Preset:
    """Returns the preset called `name`, or raises `UserError` with the nearest name."""
    presets = all_presets()
    if name not in presets:
        raise unknown("preset", name, presets)
    return presets[name]
