"""One module for each accelerator vendor. `kubevet.accelerators.known` lists them."""
