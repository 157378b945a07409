"""The code of `jaxzero bench`, which times jaxzero against baselines and checks accelerators."""
