"""The nipype graphs, and what runs them."""
