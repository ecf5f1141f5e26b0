"""`make LIBTORCH=DIR` switches a build that is already configured."""

import subprocess

from launching import need
from running import ROOT


def test_another_libtorch_is_searched_afresh(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(probe NONE)\n"
        f'include("{ROOT}/third_party/libtorch.cmake")\n'
    )
    files = ["include/ATen/core/Tensor.h", "lib/libtorch_cpu.so", "lib/libc10.so"]
    for name, more in (("old", ["lib/libtorch_cuda.so", "lib/libc10_cuda.so"]), ("new", [])):
        for file in files + more:
            (tmp_path / name / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / file).touch()
        configure = [need("cmake"), "-S", tmp_path, "-B", tmp_path / "build"]
        subprocess.run([*configure, f"-DLIBTORCH={tmp_path / name}"], check=True)
    cache = (tmp_path / "build/CMakeCache.txt").read_text()
    assert f"{tmp_path}/new/lib/libc10.so" in cache
    assert f"{tmp_path}/old" not in cache
