//! Uploads that trickle in.

use futures::FutureExt;

use crate::{
    fixtures::{assert_recovers, chart, config_map, noise, refused, value},
    support::{Sidecar, Upload, block_on, eventually},
};

const SPOOL: u64 = 2 << 20;

/// Some 300 KiB, in about twenty messages.
fn bulky() -> Upload {
    Upload { piece_size: 16 * 1024, ..Upload::files(&[("a.yaml", &config_map("slow")), ("noise", &noise())]) }
}

#[test]
fn slow_uploads_hold_no_thread_and_only_so_much_disk_and_all_succeed_in_the_end() {
    let sidecar = Sidecar::avp().with_metrics().env("AVP_MAX_SPOOL_SIZE", "2MiB").env("AVP_PARALLELISM", "2").start();
    let (upload, (resume, resumed)) = (bulky(), futures::channel::oneshot::channel::<()>());
    let (resumed, all_but_one) = (resumed.map(drop).shared(), upload.parts().len() - 1);
    let calls = [(); 80].map(|()| sidecar.client("avp").start_slowly(&upload, all_but_one, resumed.clone()));
    sidecar.wait_for_metric("avp_calls_in_flight", 80);
    eventually("the spool is filling", || (sidecar.footprint().disk > SPOOL / 2).then_some(()));

    assert_eq!(value(sidecar.client("avp").generate(&chart("small", &[]))), "small");
    let held = sidecar.footprint();
    assert!(held.threads <= 32 && held.disk <= SPOOL, "{held:?}");

    drop(resume);
    calls.into_iter().for_each(|call| assert_eq!(value(block_on(call).unwrap()), "slow"));
    assert_recovers(&sidecar);
}

#[test]
fn a_slow_upload_takes_no_place_in_the_queue() {
    let sidecar = Sidecar::avp().env("AVP_MAX_QUEUE", "1").start();
    let _slow = sidecar.client("avp").start_slowly(&bulky(), 10, std::future::pending());
    eventually("the upload has begun", || (sidecar.footprint().disk > 0).then_some(()));
    assert_eq!(value(sidecar.client("avp").generate(&chart("small", &[]))), "small");
}

#[test]
fn an_upload_that_could_never_fit_the_spool_is_refused_whatever_size_it_announces() {
    let sidecar = Sidecar::avp().env("AVP_MAX_SPOOL_SIZE", "100KiB").start();
    refused(sidecar.client("avp").generate(&bulky()), &["AVP_MAX_SPOOL_SIZE"]);
    let header_of_a_small_one = chart("small", &[]).parts().into_iter().take(1);
    let parts = header_of_a_small_one.chain(bulky().parts().into_iter().skip(1));
    refused(block_on(sidecar.client("avp").generate_from(futures::stream::iter(parts))), &["AVP_MAX_SPOOL_SIZE"]);
}
