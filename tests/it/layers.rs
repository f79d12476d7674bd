//! The rules of docs/architecture.md that the compiler does not check.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each file of the library with its top-level module, and without its comments and its tests.
fn sources() -> Vec<(String, PathBuf, String)> {
    let (mut paths, mut sources) = (vec![PathBuf::from("src")], Vec::new());
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|ending| ending == "rs")
            && !path.ends_with("tests.rs")
        {
            let module = Path::new(path.iter().nth(1).unwrap()).file_stem().unwrap();
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            sources.push((module.display().to_string(), path, code));
        }
    }
    sources.retain(|(module, ..)| !["cli", "main", "lib"].contains(&module.as_str()));
    sources
}

#[test]
fn imports_run_one_way() {
    let import = Regex::new(r"crate::(\w+|\{)").unwrap();
    let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
    for (module, path, code) in sources() {
        let used: Vec<_> = import.captures_iter(&code).map(|found| found[1].to_owned()).collect();
        assert!(!used.contains(&"{".into()), "{path:?}: give each module a `use` of its own");
        let others = used.into_iter().filter(|other| *other != module);
        imports.entry(module.clone()).or_default().extend(others);
    }
    assert!(imports["run"].contains("engine") && imports["stats"].is_empty());
    // What imports nothing, or is imported by nothing, is on no cycle.
    loop {
        let before = imports.clone();
        imports.retain(|module, used| {
            used.retain(|other| before.contains_key(other));
            !used.is_empty() && before.values().any(|used| used.contains(module))
        });
        if imports == before {
            break;
        }
    }
    assert!(imports.is_empty(), "these import each other: {imports:?}");
}

#[test]
fn the_library_does_not_print() {
    let printing = Regex::new(r"\b(e?print(ln)?|dbg)!").unwrap();
    for (_, path, code) in sources() {
        assert!(!printing.is_match(&code), "{path:?}");
    }
}
