"""`python -m gpumap`."""

from gpumap.cli import main

if __name__ == "__main__":
    main()
