//! `/metrics`. No label takes its value from a request.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use prometheus::{IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder};

use super::failure::Failure;
use super::status::{ItemStatus, Status, StatusQuery};
use super::{Admin, Shared, alarms};
use crate::config::Code;

/// A sale with more items than this has only its sums.
const MAX_ITEMS_LABELLED: usize = 100;

pub(super) async fn show(State(admin): Shared) -> Result<impl IntoResponse, Failure> {
    let text = render(&admin).map_err(Failure::internal)?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}

fn render(admin: &Admin) -> prometheus::Result<String> {
    let status = Status::of(admin, &StatusQuery { limit: Some(MAX_ITEMS_LABELLED), ..StatusQuery::default() });
    let registry = Registry::new();
    let gauge = |name: &str, help: &str, labels: &[&str]| {
        let gauge = IntGaugeVec::new(Opts::new(format!("stockgate_{name}"), help), labels)?;
        registry.register(Box::new(gauge.clone())).map(|()| gauge)
    };
    let counter = |name: &str, help: &str, label: &str| {
        let counter = IntCounterVec::new(Opts::new(format!("stockgate_{name}"), help), &[label])?;
        registry.register(Box::new(counter.clone())).map(|()| counter)
    };
    registry.register(Box::new(admin.gate.telemetry.shop_seconds.clone()))?;
    gauge("build_info", "The version that runs.", &["version"])?.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);

    let requests = counter("requests_total", "Requests, by outcome or refusal code.", "outcome")?;
    status.requests.iter().for_each(|(outcome, count)| requests.with_label_values(&[outcome]).inc_by(*count));
    let would_refuse = counter("shadow_refusals_total", "Refusals that shadow mode did not make.", "code")?;
    for code in Code::ALL.iter().filter(|_| status.site.shadow).map(|code| code.name()) {
        would_refuse.with_label_values(&[code]).inc_by(status.would_refuse.get(code).copied().unwrap_or(0));
    }

    let sale_units = gauge("sale_units", "A sale's units, by state.", &["sale", "state"])?;
    let item_units = gauge("item_units", "An item's units, by state.", &["sale", "item", "state"])?;
    let sale_state = gauge("sale_state", "1 for the state that a sale is in.", &["sale", "state"])?;
    for (name, sale) in &status.sales {
        sale_state.with_label_values(&[name.as_str(), &sale.state]).set(1);
        states(&sale.totals)
            .into_iter()
            .for_each(|(state, units)| sale_units.with_label_values(&[name, state]).set(units));
        for (id, item) in sale.items.iter().filter(|_| sale.item_count <= MAX_ITEMS_LABELLED) {
            states(item)
                .into_iter()
                .for_each(|(state, units)| item_units.with_label_values(&[name, id, state]).set(units));
        }
    }

    let up = gauge("server_up", "Whether the shop's server took the last connection.", &["server"])?;
    let slots = gauge("server_slots", "A server's slots, and the requests that wait for one.", &["server", "state"])?;
    for server in &status.servers {
        up.with_label_values(&[&server.address]).set(server.up.into());
        for (state, count) in [("total", server.slots), ("in_use", server.in_use), ("waiting", server.waiting)] {
            slots.with_label_values(&[&server.address, state]).set(count as i64);
        }
    }

    let selling = gauge("ledger_selling", "Whether the ledger can take a reservation.", &["store"])?;
    selling.with_label_values(&[&status.ledger.store]).set((status.ledger.state == "selling").into());
    let alarm = gauge("alarm", "1 while the alarm is raised.", &["code"])?;
    for code in alarms::CODES {
        alarm.with_label_values(&[code]).set(status.alarms.iter().any(|alarm| alarm.code == code).into());
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}

fn states(item: &ItemStatus) -> [(&'static str, i64); 7] {
    let ItemStatus { total, available, held, sold, in_doubt, over, waiting } = *item;
    [
        ("total", total),
        ("available", available),
        ("held", held),
        ("sold", sold),
        ("in_doubt", in_doubt),
        ("over", over),
        ("waiting", waiting),
    ]
}
