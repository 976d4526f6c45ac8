//! What Linux 6.1 offers its modules. `docs/linux-modules.md` is its reference.

mod allocation;
mod bugs;
mod clocks;
mod context;
mod deferred;
mod dma;
mod fields;
mod interrupts;
mod library;
mod locks;
mod logging;
mod net;
mod pages;
mod parameters;
mod pci;
mod platform;
mod settings;
mod types;
mod waiting;

use super::{Offer, Provision, Service, ServiceSet, shared};
use crate::os::driver::flow::{Outcome, Stop};
use crate::os::driver::kernel::Kernel;
use crate::os::driver::link::{Image, Supplier};
use crate::{Import, ObjectKind};

type Table = &'static [(&'static str, Service)];

/// An estimate for a function that tests and sets a few members, and returns.
const CHEAP_CYCLES: u64 = 10;

const ENOMEM: i32 = 12;
const ENODEV: i32 = 19;
const EINVAL: i32 = 22;

pub static SET: ServiceSet = ServiceSet {
    functions: &[
        allocation::FUNCTIONS,
        clocks::FUNCTIONS,
        context::FUNCTIONS,
        deferred::FUNCTIONS,
        dma::FUNCTIONS,
        interrupts::FUNCTIONS,
        library::FUNCTIONS,
        locks::FUNCTIONS,
        logging::FUNCTIONS,
        net::FUNCTIONS,
        net::buffers::FUNCTIONS,
        net::napi::FUNCTIONS,
        pages::FUNCTIONS,
        pci::FUNCTIONS,
        platform::FUNCTIONS,
        waiting::FUNCTIONS,
    ],
    data: DATA,
    routines: ROUTINES,
    fallback,
    calls: OFFERS,
    keys: &["linux", "pci"],
    read: settings::read,
    prepare,
    start: shared::construct,
    trap: bugs::trap,
    starter,
};

/// Those that `prepare` does not fill are only passed back, or are rightly zero.
const DATA: &[(&str, u64)] = &[
    ("__cpu_online_mask", 1024),
    ("__cpu_possible_mask", 1024),
    ("__cpu_present_mask", 1024),
    ("__num_online_cpus", 4),
    ("__per_cpu_offset", 8),
    ("__preempt_count", 4),
    ("__this_module", 4096),
    ("_ctype", 256),
    ("byte_rev_table", 256),
    ("cpu_number", 4),
    ("current_task", 8),
    ("jiffies", 8),
    ("jiffies_64", 8),
    ("kmalloc_caches", allocation::CACHE_TABLE_SIZE),
    ("machine_id", 8),
    ("mach_powermac", 8),
    ("mem_map", 8),
    ("nr_cpu_ids", 4),
    ("page_offset_base", 8),
    ("param_array_ops", 32),
    ("phys_base", 8),
    ("ppc_md", 1024),
    ("system_freezable_wq", 8),
    ("system_highpri_wq", 8),
    ("system_long_wq", 8),
    ("system_power_efficient_wq", 8),
    ("system_state", 4),
    ("system_unbound_wq", 8),
    ("system_wq", 8),
    ("this_cpu_off", 8),
    ("vmemmap", 8),
    ("vmemmap_base", 8),
];

const ROUTINES: &[(&str, &str)] = &[
    ("__fentry__", "mcount"),
    ("mcount", "mcount"),
    ("_mcount", "mcount"),
    ("__memcpy", "memcpy"),
    ("__memmove", "memmove"),
    ("__memset", "memset"),
    ("memcpy_fromio", "memcpy_uncached"),
    ("_memcpy_fromio", "memcpy_uncached"),
    ("memcpy_toio", "memcpy_uncached"),
    ("_memcpy_toio", "memcpy_uncached"),
    ("memset_io", "memset_uncached"),
    ("_memset_io", "memset_uncached"),
    ("ioread8", "ioread8"),
    ("ioread16", "ioread16"),
    ("ioread32", "ioread32"),
    ("ioread16be", "ioread16be"),
    ("ioread32be", "ioread32be"),
    ("iowrite8", "iowrite8"),
    ("iowrite16", "iowrite16"),
    ("iowrite32", "iowrite32"),
    ("iowrite16be", "iowrite16be"),
    ("iowrite32be", "iowrite32be"),
];

/// What has nothing to do on one processor with coherent caches, and no user or power to manage.
/// Each returns zero.
const IDLE: &str = "
    __SCT__cond_resched __SCT__might_resched __SCT__preempt_schedule __SCT__preempt_schedule_notrace
    __cond_resched __might_fault __might_resched __might_sleep preempt_schedule __check_object_size
    __rcu_read_lock __rcu_read_unlock synchronize_rcu synchronize_net synchronize_irq module_put
    __module_get __init_waitqueue_head __init_swait_queue_head init_wait_entry lockdep_init_map_type
    kernel_param_lock kernel_param_unlock iounmap devm_iounmap pci_iounmap ioport_unmap
    dma_set_mask dma_set_coherent_mask dma_sync_single_for_cpu dma_sync_single_for_device
    dma_sync_sg_for_cpu dma_sync_sg_for_device dma_unmap_page_attrs dma_unmap_sg_attrs
    pci_request_regions pci_request_region pci_request_selected_regions pci_release_regions
    pci_release_region pci_release_selected_regions __release_region pci_save_state
    pci_restore_state pci_set_power_state pci_enable_wake pci_wake_from_d3 pci_pme_active
    pci_enable_msi pci_disable_msi pci_free_irq_vectors pci_set_mwi pci_try_set_mwi pci_clear_mwi
    pci_dev_put put_device device_set_wakeup_enable of_node_put netif_schedule_queue
    __netif_schedule netif_tx_lock netif_tx_unlock netdev_update_features skb_tstamp_tx
    skb_clone_tx_timestamp dql_reset is_vmalloc_addr
";

const OFFERS: &[Offer] = &[
    Offer {
        name: "pci.probe",
        parameters: &["card"],
        about: "finds its driver, and calls `probe`",
        service: pci::probe,
    },
    Offer {
        name: "pci.remove",
        parameters: &["card"],
        about: "calls `remove`",
        service: pci::remove,
    },
    Offer { name: "net.open", parameters: &["eth0"], about: "brings it up", service: net::open },
    Offer { name: "net.stop", parameters: &["eth0"], about: "takes it down", service: net::stop },
    Offer {
        name: "net.transmit",
        parameters: &["eth0", "frame", "length"],
        about: "sends a copy of the frame",
        service: net::transmit,
    },
    Offer {
        name: "net.received",
        parameters: &[],
        about: "counts the frames passed up",
        service: net::received,
    },
    Offer {
        name: "net.last_frame",
        parameters: &["buffer", "room"],
        about: "copies the last of those, and gives its length",
        service: net::last_frame,
    },
    Offer {
        name: "dma.le32",
        parameters: &["address"],
        about: "reads a descriptor's word",
        service: dma::read_le32,
    },
];

fn fallback(import: &Import) -> Option<Provision> {
    if import.name.starts_with("param_ops_") {
        return Some(Provision::Data(32));
    }
    IDLE.split_whitespace().any(|it| it == import.name).then_some(Provision::Function(cheap))
}

fn prepare(kernel: &mut Kernel) -> Result<(), Stop> {
    let parts = [
        context::prepare,
        allocation::prepare,
        clocks::prepare,
        library::prepare,
        logging::prepare,
        pages::prepare,
        parameters::prepare,
        pci::prepare,
    ];
    parts.iter().try_for_each(|part| part(kernel))
}

fn starter(image: &Image) -> Vec<String> {
    if image.drivers[0].info.kind != ObjectKind::LinuxModule {
        return Vec::new();
    }
    let mut text = String::from("[linux]\n# hz = 250                              # CONFIG_HZ\n");
    for (name, kind) in parameters::declared(image) {
        text +=
            &format!("# parameters.{} = 0   # {}\n", name.escape_default(), kind.escape_default());
    }
    if image.imports.contains_key("__pci_register_driver") {
        text += "\n# A card for the driver. Call \"init_module\", and then \"pci.probe\" with args = \
                 [\"card\"].\n# [[pci]]\n# name = \"card\"\n# id = [0x106b, 0x0032]\n\
                 # bars = [\"registers\"]\n";
    }
    vec![text]
}

fn is_module(kernel: &Kernel) -> bool {
    kernel.image.drivers[0].info.kind == ObjectKind::LinuxModule
}

/// Returns zero.
fn cheap(kernel: &mut Kernel) -> Outcome {
    answer(kernel, 0)
}

/// Charges for a cheap function, and returns its result.
fn answer(kernel: &mut Kernel, result: u64) -> Outcome {
    kernel.charge(CHEAP_CYCLES);
    Ok(result.into())
}

/// Returns its first argument.
fn same(kernel: &mut Kernel) -> Outcome {
    let [first] = kernel.arguments();
    answer(kernel, first)
}

/// An `unsigned int` argument.
fn int(argument: u64) -> u64 {
    argument & 0xffff_ffff
}

/// The address of a variable that the driver imports, unless the script supplies it.
fn supplied(kernel: &Kernel, name: &str) -> Option<u64> {
    kernel.image.imports.get(name).filter(|it| it.1 == Supplier::System).map(|it| it.0)
}

fn set_variable(kernel: &mut Kernel, name: &str, size: usize, value: u64) -> Result<(), Stop> {
    supplied(kernel, name).map_or(Ok(()), |address| kernel.set_integer(address, size, value))
}

/// Whether a bit of the word at `address` was set before it was given this value.
fn swap_bit(kernel: &mut Kernel, address: u64, bit: u32, is_set: bool) -> Result<bool, Stop> {
    let old = kernel.word(address)?;
    kernel.set_word(address, old & !(1 << bit) | u64::from(is_set) << bit)?;
    Ok(old >> bit & 1 == 1)
}

fn text_at(kernel: &mut Kernel, address: u64) -> Result<String, Stop> {
    Ok(String::from_utf8_lossy(&kernel.string(address)?).into())
}
