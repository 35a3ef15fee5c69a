//! A plot of one measure against time, with a line for each server.

use super::details::{Point, greater};
use crate::monitor::{Unit, UnixTime};

pub struct Line {
    pub label: String,
    points: Vec<(UnixTime, Option<f64>)>,
}

pub struct Plot {
    pub title: &'static str,
    pub unit: Unit,
    pub lines: Vec<Line>,
    pub start: UnixTime,
    pub end: UnixTime,
    /// The greatest value of any line.
    pub peak: f64,
    /// The seconds in which any of the servers had a verdict.
    verdict_seconds: Vec<(UnixTime, Option<f64>)>,
}

impl Plot {
    /// Returns the plots of the wait, the queue and the handlers, but none that would be empty.
    pub fn all(servers: &[(&str, &[Point])]) -> impl Iterator<Item = Self> {
        let plots = [
            Self::new("Wait for a handler", Unit::Millis, servers, |point| point.wait_ms),
            Self::new("Calls in the general queue", Unit::Count, servers, |point| {
                point.queued_calls
            }),
            Self::new("Busy general handlers", Unit::Count, servers, |point| point.busy_handlers),
        ];
        plots.into_iter().flatten()
    }

    fn new(
        title: &'static str,
        unit: Unit,
        servers: &[(&str, &[Point])],
        value: fn(&Point) -> Option<f64>,
    ) -> Option<Self> {
        let points = || servers.iter().flat_map(|(_, points)| *points);
        let line = |&(label, points): &(&str, &[Point])| Line {
            label: label.into(),
            points: points.iter().map(|point| (point.at, value(point))).collect(),
        };
        let with_verdict = points().filter(|point| point.has_verdict);
        Some(Self {
            title,
            unit,
            lines: servers.iter().map(line).collect(),
            start: points().map(|point| point.at).min()?,
            end: points().map(|point| point.at).max()?,
            peak: points().filter_map(value).reduce(f64::max)?,
            verdict_seconds: with_verdict.map(|point| (point.at, Some(1.0))).collect(),
        })
    }

    /// Returns how many columns to draw: one for each second, up to this many.
    pub fn column_count(&self, most: usize) -> usize {
        (self.end.since(self.start).as_secs_f64().round() as usize + 1).min(most)
    }

    /// Returns the line's greatest value in each column, so that a short peak is never lost.
    pub fn values(&self, line: &Line, columns: usize) -> Vec<Option<f64>> {
        self.divide(&line.points, columns)
    }

    /// Returns for each column whether any server had a verdict in it.
    pub fn verdicts(&self, columns: usize) -> Vec<bool> {
        self.divide(&self.verdict_seconds, columns).iter().map(Option::is_some).collect()
    }

    fn divide(&self, points: &[(UnixTime, Option<f64>)], columns: usize) -> Vec<Option<f64>> {
        let (mut values, span) = (vec![None; columns], self.end.since(self.start).as_secs_f64());
        for &(at, value) in points {
            let share = at.since(self.start).as_secs_f64() / span.max(1e-3);
            let column = &mut values[(share * (columns - 1) as f64).round() as usize];
            *column = greater(*column, value);
        }
        values
    }
}
