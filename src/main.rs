mod cli;

use std::process::ExitCode;

use cli::process::{BAD_INPUT, FAILURE, say};

fn main() -> ExitCode {
    match cli::Cli::from_env().execute() {
        Ok(status) => status,
        // The reader of our output, such as `head`, has all that it wants.
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            say(format!("error: {error:#}"));
            ExitCode::from(if logitmark::error::is_bad_input(&error) { BAD_INPUT } else { FAILURE })
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    use std::io::{Error, ErrorKind};
    let of_csv = || match error.downcast_ref::<csv::Error>()?.kind() {
        csv::ErrorKind::Io(cause) => Some(cause.kind()),
        _ => None,
    };
    let of_json = || error.downcast_ref::<serde_json::Error>()?.io_error_kind();
    let kind = error.downcast_ref::<Error>().map(Error::kind).or_else(of_json).or_else(of_csv);
    kind == Some(ErrorKind::BrokenPipe)
}
