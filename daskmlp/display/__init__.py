"""Progress, plots and notebook views of what the other packages produce."""
