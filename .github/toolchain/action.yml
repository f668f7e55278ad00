name: Toolchain
description: Puts GCC 16 and CMake 4.4 first on PATH
runs:
  using: composite
  steps:
    - uses: mamba-org/setup-micromamba@v2
    - shell: bash
      run: |
        git config --global --add safe.directory '*'
        scripts/setup toolchain
        echo ~/.cache/tenon/toolchain/bin >>"$GITHUB_PATH"
