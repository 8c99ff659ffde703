"""Plans from cost tables."""

import random
import unittest
from itertools import combinations, pairwise, permutations

from harness import GIB, ROOT, CommandTest

# Sustained f16 TFLOP/s, from configs/devices/cards.cfg.
SPEEDS = {"t4": 65 * 0.385, "v100": 112 * 0.7, "p100": 9.3 * 0.7}
NO_LIMIT = float("inf")


def judge(layers, stages):
    """The batch that (card, cap, first, end) stages hold, and their bottleneck."""
    batch, bottleneck = NO_LIMIT, 0
    for card, cap, first, end in stages:
        memory, per_item, time = map(sum, zip(*layers[first:end], strict=True))
        if memory + per_item > cap:
            return 0, 0
        batch = min(batch, (cap - memory) // per_item if per_item else NO_LIMIT)
        bottleneck = max(bottleneck, time / SPEEDS[card])
    return batch, bottleneck


def every_cut(layers, devices, counts):
    for count in counts:
        for order in permutations(devices, count):
            for cuts in combinations(range(1, len(layers)), count - 1):
                runs = pairwise((0, *cuts, len(layers)))
                yield judge(layers, [(*d, *run) for d, run in zip(order, runs, strict=True)])


class Costs(CommandTest):
    def table(self, layers):
        entries = (
            f'{{ name = "{i}"; memory = "{memory}B"; memory_per_item = "{item}B"; time = {time}; }}'
            for i, (memory, item, time) in enumerate(layers)
        )
        return self.write(f"layers = ( {','.join(entries)} );")

    def write(self, text):
        (self.folder / "costs.cfg").write_bytes(text.encode(errors="surrogateescape"))
        return ("plan", "--costs", "costs.cfg")

    def stages(self, *arguments):
        (self.plan,) = self.run_json(*arguments)
        (replica,) = self.plan["replicas"]
        for stage in replica["stages"]:
            self.assertEqual(sum(stage["bytes"].values()), stage["total_bytes"])
            self.assertLessEqual(stage["total_bytes"], stage["capacity_bytes"])
        return replica["stages"]

    def check_against_brute_force(self, layers, devices, count, batch):
        arguments = [*self.table(layers), "--devices", ",".join(f"{d}={c}B" for d, c in devices)]
        arguments += ["--stages", count] * bool(count) + ["--batch", batch] * bool(batch)
        cuts = list(every_cut(layers, devices, [count] if count else range(1, len(devices) + 1)))
        wanted = batch or max(1, *(held for held, _ in cuts))
        times = [time for held, time in cuts if held >= wanted]
        if not times:
            self.assert_refused(*arguments, says=r"they are \d+ B short", status=3)
            return False
        stages = self.stages(*arguments)
        self.assertEqual([int(n) for s in stages for n in s["layers"]], list(range(len(layers))))
        self.assertEqual(len(stages), count or len(stages))
        runs = [
            (s["device"], s["capacity_bytes"], int(s["layers"][0]), int(s["layers"][-1]) + 1)
            for s in stages
        ]
        held, time = judge(layers, runs)
        self.assertEqual(self.plan["max_batch"] or NO_LIMIT, held)
        self.assertGreaterEqual(held, wanted)
        self.assertAlmostEqual(time, min(times))
        return True

    def test_plans_equal_brute_force(self):
        draw, fitted = random.Random(1), 0
        for _ in range(150):
            growth = draw.choice((0, 3, 3))
            layers = [
                (draw.randint(0, 90), draw.randint(0, growth), draw.randint(0, 9))
                for _ in range(draw.randint(1, 7))
            ]
            cards = draw.choices(list(SPEEDS), k=draw.randint(1, 4))
            devices = [(card, draw.randint(20, 250)) for card in cards]
            count = draw.choice((0, draw.randint(1, min(len(devices), len(layers)))))
            case = (layers, devices, count, draw.choice((0, 0, draw.randint(1, 9))))
            with self.subTest(case=case):
                fitted += self.check_against_brute_force(*case)
        self.assertTrue(60 < fitted < 140, fitted)

    def test_equals_keep_the_given_order(self):
        stages = self.stages(*self.table([(1, 0, 1)] * 6), "--devices", "t4=9B,t4=7B,t4=8B")
        self.assertEqual([stage["capacity_bytes"] for stage in stages], [9, 7, 8])

    def test_stages_share_devices_and_many_devices_keep_their_order(self):
        table = self.table([(10, 1, 1)] * 12)
        stages = self.stages(*table, "--devices", "cpu=120B,cpu=120B", "--stages", 5)
        self.assertEqual((len(stages), self.plan["max_batch"]), (5, 10))
        self.assertEqual(sum(stage["capacity_bytes"] for stage in stages), 240)
        stages = self.stages(*table, "--devices", ",".join(f"cpu={30 - i}B" for i in range(12)))
        self.assertEqual([stage["capacity_bytes"] for stage in stages], list(range(30, 18, -1)))
        self.assertEqual(self.plan["max_batch"], 9)

    def test_a_cap_is_used_in_full_and_a_whole_card_keeps_a_reserve(self):
        table = self.table([(GIB, 0, 1)])
        (stage,) = self.stages(*table, "--devices", "t4=1GiB")
        self.assertEqual((stage["total_bytes"], self.plan["max_batch"]), (GIB, None))
        self.assert_refused(*table, "--devices", f"t4={GIB - 3}B", says="3 B short", status=3)
        (stage,) = self.stages(*table, "--devices", "t4")
        self.assertGreater(stage["bytes"]["reserve"], 0)

    def test_the_largest_sizes_do_not_overflow(self):
        table = self.table([(2**50, 2**50, 1)] * 300)
        self.run_command(*table, "--devices", "cpu=1024TiB", "--batch", 2**30, status=3)
        self.stages(*self.table([(0, 1, 0)]), "--devices", "cpu=1024TiB")
        self.assertEqual(self.plan["max_batch"], 2**50)

    def test_the_example_and_its_runner_up(self):
        table = ("plan", "--costs", ROOT / "configs/costs/lstm-language-model.cfg", "--devices")
        self.assertIn("up to 55 items", self.run_command(*table, "t4,t4"))
        self.stages(*table, "t4,h100=12GiB")
        self.assertIn("it holds a batch of only 11.", self.plan["runner_up"])
        self.stages(*table, "t4,h100=12GiB", "--batch", 1)
        self.assertEqual((self.plan["max_batch"], self.plan["runner_up"]), (11, None))

    def test_a_file_from_windows_with_odd_names(self):
        name = '<é> \\"%n\\" 層'
        table = self.write(f'\ufefflayers = (\r\n{{ name = "{name}"; memory = "1 KB"; }}\r\n);\r\n')
        (stage,) = self.stages(*table, "--devices", "cpu=1MB")
        self.assertEqual((stage["layers"], stage["total_bytes"]), (['<é> "%n" 層'], 1000))
        self.assertIn('<é> "%n" 層', self.run_command(*table))

    def test_bad_tables_are_refused_by_line(self):
        good = 'name = "b"; memory = "1B";'
        for entry, says in (
            (f'{good} memory_per_itme = "1B";', 'did you mean "memory_per_item"'),
            (f"{good} time = -1;", "time: must be a number"),
            (f'{good} time = "1";', "time: must be a number"),
            ('name = "b"; memory = 5;', "memory: must be a size"),
            ('name = "b"; memory = "GiB";', "is not a size"),
            ('name = "b"; memory = "-1B";', "is not a size"),
            ('name = "b";', "a name and a memory"),
            ('name = "a"; memory = "1B";', 'two layers are called "a"'),
            ('name = "\\x1b"; memory = "1B";', "printable UTF-8"),
            ('name = "\udcff"; memory = "1B";', "printable UTF-8"),
            ("name = ", "syntax error"),
        ):
            table = self.write(f'layers = ( {{ name = "a"; memory = "1B"; }},\n{{ {entry} }} );')
            self.assert_refused(*table, says=f"costs.cfg:2: .*{says}")
        self.assert_refused(*self.write("layer = ();"), says='did you mean "layers"')
        self.assert_refused(*self.write(""), says="has no layers")
        for count in (0, 2049):
            self.assert_refused(*self.table([(1, 1, 1)] * count), says="1 to 2048 entries")

    def test_options_that_do_not_apply_are_refused(self):
        table = self.table([(1, 1, 1)])
        self.assert_refused(*table, "--stages", 2, says="the table has 1 layer")
        self.assert_refused(*table, "--save", "plan.cfg", says="cannot be saved")
        self.assert_refused(*table, "--svg", "costs.cfg", says="is also an input")
        self.assert_refused(*table, "--objective", "latency", says="throughput only")
        self.assert_refused(*table, "--devices", "cpu[head]", says="cannot be given layers")


if __name__ == "__main__":
    unittest.main()
