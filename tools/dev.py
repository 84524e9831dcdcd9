import sys
from maintain.manifests import sync
sys.exit(sync([]))
