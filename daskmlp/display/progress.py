def progress_view(verbose):
    return None
