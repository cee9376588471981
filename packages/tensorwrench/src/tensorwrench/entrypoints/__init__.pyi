from . import info as info
