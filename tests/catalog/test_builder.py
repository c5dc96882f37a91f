"""What the builder makes of real rows. Each expected value can be read in feeds/."""

import csv
import json
from datetime import date

import pytest

from provider_lib.catalog import Offer, Rate
from provider_lib.catalog.sources.azure_prices import linux_prices
from tests.catalog.feed_server import EXCERPTS


def offer(catalog, cloud, key, region):
    return next((one for one in catalog.cloud(cloud).offers(key) if one.region == region), None)


def dropped(catalog, cloud):
    with (catalog.folder / cloud / "dropped.csv").open() as file:
        return {(row["key"], row["region"], row["reason"]) for row in csv.DictReader(file)}


def monthly(usd, estimated=False):
    return Rate(pytest.approx(usd / 730, rel=1e-4), estimated)


def test_a_type_is_joined_with_its_zones_and_both_prices(small):
    zones = ("use1-az1", "use1-az2", "use1-az4", "use1-az5", "use1-az6")
    assert offer(small, "aws", "m6i.2xlarge", "us-east-1")[:3] == ("us-east-1", zones, 0.384)
    assert offer(small, "azure", "Standard_D8s_v5", "eastus") == Offer(
        "eastus", ("1", "2", "3"), 0.384, 0.081446
    )
    assert offer(small, "azure", "Standard_D8s_v5", "westus") == Offer("westus", (), 0.448, 0.08279)
    assert offer(small, "gcp", "n1-highmem-8", "us-central1")[2:] == (0.473212, 0.166888)


def test_aws_spot_prices_are_those_of_linux(small):
    prices = {one.spot_usd for one in small.cloud("aws").offers("m6i.2xlarge")}
    assert prices == {0.1335, 0.1674}


def test_aws_units_become_binary(small):
    types = small.cloud("aws").types
    m6i = types["m6i.2xlarge"]
    assert (m6i.baseline_iops, m6i.max_iops) == (12000, 40000)
    assert (m6i.baseline_throughput_mibps, m6i.max_throughput_mibps) == (298, 1192)  # 1,250 MB/s
    assert types["g4dn.2xlarge"].local_ssd_gib == 209  # 225 GB
    assert small.cloud("aws").rate("us-east-1", "snapshot.gib") == monthly(0.05)
    assert small.cloud("aws").rate("us-east-1", "gp3.mibps") == monthly(0.04)  # 40.96 a GiB/s


def test_only_commercial_regions_are_kept_whatever_their_spelling(small):
    assert list(small.cloud("aws").regions) == ["eu-south-2", "mx-central-1", "us-east-1"]
    assert offer(small, "aws", "m6g.2xlarge", "eu-south-2").on_demand_usd == 0.344
    assert small.cloud("aws").regions["eu-south-2"].access == "opt-in"
    assert {"europe", "eastus2euap", "Global"}.isdisjoint(small.cloud("azure").regions)


def test_a_region_with_prices_alone_is_unverified(small):
    assert small.cloud("azure").regions["southindia"].access == "unverified"
    assert offer(small, "azure", "Standard_D8s_v5", "southindia")[1:3] == ((), 0.541)


def test_one_subscriptions_restrictions_bar_nothing(small):
    assert offer(small, "azure", "Standard_NC8as_T4_v3", "eastus")[2:] == (0.752, 0.292002)


def test_an_outlier_is_dropped_in_both_markets_and_reported(small):
    assert offer(small, "azure", "Standard_F8ams_v6", "newzealandnorth")[2:] == (None, None)
    assert ("Standard_F8ams_v6", "newzealandnorth", "on-demand outlier") in dropped(small, "azure")
    assert offer(small, "gcp", "tpu-v6e-8", "asia-east1")[2:] == (None, None)
    assert ("tpu-v6e-8", "asia-east1", "placeholder price") in dropped(small, "gcp")


def test_a_priced_type_that_the_api_lacks_is_delisted(small):
    p2 = small.cloud("aws").types["p2.xlarge"]
    assert (p2.vcpus, p2.memory_gib, p2.accelerator) == (4, 61, "K80")
    assert "delisted" in p2.traits
    assert small.cloud("aws").offers("p2.xlarge") == ()
    assert ("p2.xlarge", "us-east-1", "priced but not offered") in dropped(small, "aws")


def test_an_attached_gpu_is_priced_with_its_host_where_both_are_sold(small):
    both = offer(small, "gcp", "n1-highmem-8+T4:1", "asia-east1")
    assert both.zones == ("asia-east1-a", "asia-east1-c")
    assert both[2:] == pytest.approx((0.547928 + 0.35, 0.1072 + 0.1513))
    types = small.cloud("gcp").types
    assert "n1-highmem-8+V100:1" in types
    assert "n1-standard-16+V100:1" not in types  # One V100 allows 12 vCPUs.
    assert small.cloud("gcp").offers("n1-highmem-8+P100:1") == ()  # Priced, but shut down.


def test_what_is_not_a_vm_is_left_out(small):
    assert {"custom-1-7680-ext", "ct5lp-hightpu-8t"}.isdisjoint(small.cloud("gcp").types)


def test_a_missing_disk_price_is_scaled_from_the_home_region_and_marked(small):
    gcp, azure = small.cloud("gcp"), small.cloud("azure")
    assert gcp.rate("europe-west4", "snapshot.gib") == monthly(0.053)
    assert gcp.rate("us-central1", "hyperdisk-balanced.gib") == monthly(0.08)
    assert gcp.rate("asia-east1", "hyperdisk-balanced.gib") == monthly(0.08 * 0.145 / 0.125, True)
    assert azure.rate("eastus", "P10") == monthly(19.71)
    assert azure.rate("eastus", "PremiumV2_LRS.gib") == Rate(0.00011, False)
    assert azure.rate("westus", "PremiumV2_LRS.gib").estimated
    assert azure.rate("eastus", "UltraSSD_LRS.gib") is None


def test_of_real_retail_items_only_a_linux_vms_price_counts():
    items = json.loads((EXCERPTS / "azure_retail_items.json").read_text())
    assert linux_prices(items, date(2026, 8, 22)) == [
        ("Standard_D2a_v4", "indonesiacentral", None, 0.019958),
        ("Standard_D4as_v7", "brazilsouth", 0.291, None),
        ("Standard_D96als_v6", "mexicocentral", 4.243, None),
        ("Standard_DS4_v2", "westindia", None, 0.12474),
        ("Standard_E4pds_v6", "italynorth", 0.272, None),
        ("Standard_E64-16ds_v4", "chilecentral", 6.451, None),
        ("Standard_FX48-12mds_v2", "germanynorth", None, 2.20873),
    ]
    for day in (date(2026, 3, 31), date(2026, 9, 1)):  # Before and after one price is in force.
        assert "Standard_DS4_v2" not in {row[0] for row in linux_prices(items, day)}
