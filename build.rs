//! Generates the structs that a ggml back end fills in from the header of the llama.cpp that is
//! being linked. If they differ from what `engine::kernels` expects, the build fails.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    // llama-cpp-sys-2 names its build folder but not its sources; CMake remembers those.
    let cache =
        fs::read_to_string(Path::new(&env::var("DEP_LLAMA_ROOT")?).join("build/CMakeCache.txt"))?;
    let sources = cache
        .lines()
        .find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL="))
        .ok_or("llama.cpp's CMake cache does not name its sources")?;

    bindgen::Builder::default()
        .header(format!("{sources}/ggml/src/ggml-backend-impl.h"))
        .clang_arg(format!("-I{sources}/ggml/include"))
        .allowlist_type("ggml_backend(_device|_reg)?(_i)?")
        .allowlist_type("ggml_backend_graph_optimize_params")
        .allowlist_var("GGML_BACKEND_API_VERSION")
        .allowlist_recursively(false)
        .parse_callbacks(Box::new(bindgen::CargoCallbacks::new()))
        .generate()?
        .write_to_file(PathBuf::from(env::var("OUT_DIR")?).join("backend_structs.rs"))?;
    Ok(())
}
