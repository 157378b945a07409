"""Proximal policy optimisation (PPO), with magnetic mirror descent (MMD) as a setting.

`networks.py`, `loss.py` and `algorithm.py` use only jaxzero's public names, as yours could.
"""
