#!/usr/bin/env python
from reconweb.cli import main

if __name__ == "__main__":
    main()
