//! Decides which moment the panes show: the present, a frozen or earlier moment, or a moment of a
//! recording.

use std::str::FromStr;
use std::time::Duration;

use ratatui::text::{Line, Span};

use super::actions::Action;
use super::context::{Context, View};
use super::footer::hint;
use super::job::{JobSlot, Reply, run_blocking, run_until_dropped};
use crate::lens::units::{format_age, parse_duration};
use crate::monitor::recording::{self, FrameBuffer, Recording};
use crate::monitor::{Cluster, Sample, UnixTime};

const SKIP_SECONDS: isize = 30;
const MAX_SPEED: u32 = 64;
/// A replay takes at most this many steps per second. A faster replay covers several recorded
/// seconds with each step.
const STEPS_PER_SECOND: u32 = 4;
const DAY_MS: i64 = 86_400_000;

/// The argument of `:seek`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SeekTarget {
    Start,
    End,
    Back(Duration),
    Forward(Duration),
    /// The time since midnight, in the zone that is shown.
    TimeOfDay(Duration),
    /// The last second that was sampled up to this time.
    Time(UnixTime),
}

impl FromStr for SeekTarget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match text.split_at_checked(1) {
            _ if text == "start" => Ok(Self::Start),
            _ if text == "end" => Ok(Self::End),
            Some(("-", span)) => parse_duration(span).map(Self::Back),
            Some(("+", span)) => parse_duration(span).map(Self::Forward),
            _ => {
                let padded =
                    if text.find(':') == Some(1) { format!("0{text}") } else { text.into() };
                let time = padded.parse::<jiff::civil::Time>().ok().filter(|_| text.contains(':'));
                let time =
                    time.ok_or("write a time such as 21:40:05, or -5m, +30s, start or end")?;
                Ok(Self::TimeOfDay(time.duration_since(jiff::civil::Time::MIN).unsigned_abs()))
            }
        }
    }
}

/// How the cluster that the panes show must change after a move in time.
pub enum ClusterUpdate {
    Replace(Box<Cluster>),
    Advance(Vec<Sample>),
}

impl ClusterUpdate {
    pub fn apply_to(self, cluster: &mut Cluster) {
        match self {
            Self::Replace(other) => *cluster = *other,
            Self::Advance(samples) => samples.into_iter().for_each(|sample| cluster.apply(sample)),
        }
    }
}

enum TimelineState {
    Live,
    /// The panes show a fixed moment. New samples go to this cluster, out of sight.
    Frozen(Box<Cluster>),
    Replay {
        is_playing: bool,
        speed: u32,
        is_truncated: bool,
    },
}

/// The recorded samples, and the position in them.
pub struct Timeline {
    frame_buffer: FrameBuffer,
    state: TimelineState,
    /// The moment that the panes show. It has no meaning in the live state.
    at: UnixTime,
    /// The moment that a running seek is heading for. Further steps count from there.
    seek_goal: Option<UnixTime>,
    /// The start of the incident for which the recording was made, if it was made for one.
    incident_began: Option<UnixTime>,
    loading: JobSlot<Result<(UnixTime, ClusterUpdate), recording::Error>>,
}

impl Timeline {
    pub fn live(frame_buffer: FrameBuffer) -> Self {
        Self {
            frame_buffer,
            state: TimelineState::Live,
            at: UnixTime::default(),
            seek_goal: None,
            incident_began: None,
            loading: JobSlot::default(),
        }
    }

    /// Plays a recording from its start, or pauses it at `paused_at`.
    pub fn replay(recording: Recording, paused_at: Option<UnixTime>) -> Self {
        let Recording { frames, is_truncated, incident_began, .. } = recording;
        Self {
            state: TimelineState::Replay {
                is_playing: paused_at.is_none(),
                speed: 1,
                is_truncated,
            },
            seek_goal: paused_at,
            incident_began,
            ..Self::live(frames)
        }
    }

    /// Returns all the samples that can be stepped through.
    pub fn to_recording(&self, cluster_name: &str) -> Recording {
        Recording {
            cluster_name: cluster_name.into(),
            frames: self.frame_buffer.clone(),
            is_truncated: matches!(self.state, TimelineState::Replay { is_truncated: true, .. }),
            incident_began: self.incident_began,
        }
    }

    pub fn is_replay(&self) -> bool {
        matches!(self.state, TimelineState::Replay { .. })
    }

    /// Whether the view is frozen or a replay.
    pub fn shows_past(&self) -> bool {
        !matches!(self.state, TimelineState::Live)
    }

    /// Returns the cluster that new samples go to while the view is frozen.
    pub fn hidden_live_cluster(&mut self) -> Option<&mut Cluster> {
        if let TimelineState::Frozen(live_cluster) = &mut self.state {
            Some(live_cluster)
        } else {
            None
        }
    }

    pub fn start(&mut self, cx: &mut Context) {
        if self.is_replay() {
            self.seek(self.seek_goal.map_or(SeekTarget::Start, SeekTarget::Time), cx);
        }
    }

    /// Handles the actions that move in time, and ignores all others.
    pub fn handle_action(&mut self, action: Action, cx: &mut Context) -> Option<ClusterUpdate> {
        match (action, &mut self.state) {
            (Action::SecondBack, _) => self.step(-1, cx),
            (Action::SkipBack, _) => self.step(-SKIP_SECONDS, cx),
            (Action::SecondForward | Action::SkipForward, TimelineState::Live) => {}
            (Action::SecondForward, _) => self.step(1, cx),
            (Action::SkipForward, _) => self.step(SKIP_SECONDS, cx),
            (Action::Freeze, TimelineState::Live) => self.freeze(cx),
            (Action::Freeze, TimelineState::Frozen(live_cluster)) => {
                let live_cluster = std::mem::take(live_cluster);
                *self = Self::live(self.frame_buffer.clone());
                return Some(ClusterUpdate::Replace(live_cluster));
            }
            (Action::Freeze, TimelineState::Replay { is_playing, .. }) => {
                *is_playing ^= true;
                match *is_playing && self.frame_buffer.frames_after(self.at, 1).is_empty() {
                    true => self.seek(SeekTarget::Start, cx),
                    false => self.request_next_step(cx),
                }
            }
            (Action::Slower, TimelineState::Replay { speed, .. }) => *speed = (*speed / 2).max(1),
            (Action::Faster, TimelineState::Replay { speed, .. }) => {
                *speed = (*speed * 2).min(MAX_SPEED)
            }
            _ => {}
        }
        None
    }

    fn freeze(&mut self, cx: &Context) {
        if matches!(self.state, TimelineState::Live) {
            (self.state, self.at) =
                (TimelineState::Frozen(Box::new(cx.cluster.clone())), cx.cluster.now);
        }
    }

    fn step(&mut self, seconds: isize, cx: &mut Context) {
        self.freeze(cx);
        if let TimelineState::Replay { is_playing, .. } = &mut self.state {
            *is_playing &= seconds.abs() > 1;
        }
        if let Some(to) = self.frame_buffer.step(self.seek_goal.unwrap_or(self.at), seconds) {
            self.go_to(to, cx);
        }
    }

    pub fn seek(&mut self, target: SeekTarget, cx: &mut Context) {
        let Some(span) = self.frame_buffer.time_range() else { return };
        let (start, end) = (*span.start(), *span.end());
        let from = if matches!(self.state, TimelineState::Live) {
            end
        } else {
            self.seek_goal.unwrap_or(self.at)
        };
        let to = match target {
            SeekTarget::Start => start,
            SeekTarget::End => end,
            SeekTarget::Back(span) => from - span,
            SeekTarget::Forward(span) => from + span,
            SeekTarget::Time(time) => time,
            SeekTarget::TimeOfDay(time) => {
                // Go to the last millisecond of that second, on the nearest day for which it is
                // recorded.
                let zone = &cx.setup.zone;
                let since_midnight =
                    from.0.saturating_add(zone.offset_ms(from.0)).rem_euclid(DAY_MS);
                let today = from.0.saturating_sub(since_midnight - 999);
                let days =
                    [-DAY_MS, 0, DAY_MS].map(|day| UnixTime(today.saturating_add(day)) + time);
                let recorded = days
                    .into_iter()
                    .filter(|at| (start..end + Duration::from_secs(1)).contains(at));
                let Some(nearest) = recorded.min_by_key(|at| at.0.abs_diff(from.0)) else {
                    let (start, end) = (zone.format(start.0, "%H:%M:%S"), zone.time_of_day(end.0));
                    return cx.show_error(format!("The samples reach from {start} to {end}"));
                };
                nearest
            }
        };
        self.freeze(cx);
        self.go_to(self.frame_buffer.step(to, 0).unwrap_or(end), cx);
    }

    fn go_to(&mut self, to: UnixTime, cx: &mut Context) {
        let frame_buffer = self.frame_buffer.clone();
        self.seek_goal = Some(to);
        self.loading.start_locally(cx, async move {
            let cluster =
                run_until_dropped(move |is_wanted| frame_buffer.cluster_at(to, is_wanted))
                    .await??;
            Ok((to, ClusterUpdate::Replace(Box::new(cluster))))
        });
    }

    /// Starts loading the next step, if a replay is playing.
    fn request_next_step(&mut self, cx: &mut Context) {
        let (TimelineState::Replay { is_playing, speed, .. }, None) =
            (&mut self.state, self.seek_goal)
        else {
            return;
        };
        let seconds = speed.div_ceil(STEPS_PER_SECOND);
        let frames = self.frame_buffer.frames_after(self.at, seconds as usize);
        let Some(to) = frames.last().map(|frame| frame.at).filter(|_| *is_playing) else {
            *is_playing = false;
            self.loading.cancel();
            return;
        };
        let pause = Duration::from_secs(seconds.into()) / *speed;
        self.loading.start_locally(cx, async move {
            let decode =
                move || frames.iter().map(|frame| frame.samples()).collect::<Result<Vec<_>, _>>();
            let (samples, ()) = tokio::join!(run_blocking(decode), tokio::time::sleep(pause));
            Ok((to, ClusterUpdate::Advance(samples??.into_iter().flatten().collect())))
        });
    }

    pub fn handle_reply(&mut self, reply: &mut Reply, cx: &mut Context) -> Option<ClusterUpdate> {
        let outcome = self.loading.take_result(reply)?;
        self.seek_goal = None;
        if let (Err(error), TimelineState::Replay { is_playing, .. }) = (&outcome, &mut self.state)
        {
            *is_playing = false;
            cx.show_error(format!("Stopped: {error}. :seek leads past it"));
        }
        let (at, update) = outcome.ok()?;
        self.at = at;
        self.request_next_step(cx);
        Some(update)
    }

    /// Returns the line that says which moment is shown, or `None` if that is the present.
    pub fn line(&self, width: usize, view: &View) -> Option<Line<'static>> {
        let at = self.seek_goal.unwrap_or(self.at);
        let (start, end) =
            self.frame_buffer.time_range().map_or((at, at), |span| (*span.start(), *span.end()));
        let (mark, time, freeze_hint) = match &self.state {
            TimelineState::Live => return None,
            TimelineState::Replay { .. } if at == UnixTime::default() => return None,
            TimelineState::Frozen(live_cluster) => (
                "FROZEN".into(),
                format!(
                    "{}, {} ago",
                    view.zone.time_of_day(at.0),
                    format_age(live_cluster.now.since(at))
                ),
                "live",
            ),
            TimelineState::Replay { is_playing, speed, is_truncated } => {
                let (mark, freeze_hint) = match is_playing {
                    true => (format!("REPLAY ×{speed}"), "pause"),
                    false if at < end => (format!("PAUSED ×{speed}"), "play"),
                    false => (if *is_truncated { "CUT SHORT" } else { "THE END" }.into(), "again"),
                };
                (mark, view.zone.timestamp(at.0), freeze_hint)
            }
        };
        let seeking = if self.seek_goal.is_some() { "…" } else { " " };
        let mut line = Line::from(vec![
            Span::raw(" "),
            Span::styled(format!(" {mark} "), view.theme.cursor),
            Span::raw(format!(" {time}{seeking}")),
        ]);
        let hints = [
            (Action::Freeze, freeze_hint),
            (Action::SecondBack, "back"),
            (Action::SecondForward, "forward"),
            (Action::Faster, "faster"),
        ];
        let hints = hints.into_iter().take(if self.is_replay() { 4 } else { 3 });
        let hints: Line = hints.flat_map(|offered| hint(offered, view)).collect();
        let track = width.saturating_sub(line.width() + hints.width() + 1);
        let share = at.since(start).as_secs_f64() / end.since(start).as_secs_f64().max(1e-3);
        let passed = (share.min(1.0) * track as f64) as usize;
        line.push_span(Span::styled("━".repeat(passed) + "●", view.theme.accent));
        line.push_span(Span::styled("─".repeat(track - passed), view.theme.border));
        line.extend(hints);
        Some(line)
    }
}
