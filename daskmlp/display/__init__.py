"""Progress, plots and notebook views of what the other packages produce.

Names are imported on first use, since every fit imports this package for its progress view.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
