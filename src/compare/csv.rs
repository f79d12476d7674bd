//! Comparisons as rows for a spreadsheet or a data frame.

use anyhow::Result;

use super::{Comparisons, Pool, Pooled, Scope};
use crate::report::csv::{text, writer};

fn group(scope: &Scope) -> String {
    text(scope.group.as_deref().unwrap_or("all"))
}

impl Comparisons {
    /// One header, then a row for each comparison.
    pub fn to_csv(&self) -> Result<String> {
        let header = "benchmark,complete,base,run,metric,group,items,base_value,value,difference,low,\
                      high,method,p_value,test,p_adjusted,significant,to_wrong,to_right,kl";
        let mut rows = writer(header.split(','))?;
        let complete = self.runs.iter().all(|side| side.complete);
        for one in &self.comparisons {
            rows.serialize((
                (text(&self.benchmark), complete, text(&one.base), text(&one.run)),
                (one.scope.metric, group(&one.scope), one.scope.items),
                (one.base_value, one.value, one.difference),
                (one.significance, one.p_adjusted, one.significant),
                (one.agreement.flips, one.agreement.kl),
            ))?;
        }
        Ok(String::from_utf8(rows.into_inner()?)?)
    }
}

impl Pool {
    /// One header, then a row for each metric and group.
    pub fn to_csv(&self) -> Result<String> {
        let header = "benchmark,runs,metric,group,items,mean,low,high,method,standard_deviation,\
                      lowest,highest";
        let mut rows = writer(header.split(','))?;
        for Pooled { scope, sweep } in &self.pooled {
            rows.serialize((
                (text(&self.benchmark), self.runs.len(), scope.metric, group(scope), scope.items),
                (sweep.mean, sweep.standard_deviation, sweep.lowest, sweep.highest),
            ))?;
        }
        Ok(String::from_utf8(rows.into_inner()?)?)
    }
}
