// Generates a regression forest in ai.onnx.ml, with its lists unpacked as exporters write them.
import { graph, repeat } from "./onnx.mjs";
import { encode, noise } from "./wire.mjs";

const features = 20;

/**
 * Full trees, whose nodes are numbered level by level.
 * @param {{ trees: number, depth: number }} size
 */
export function forest({ trees, depth }) {
  const leaves = 2 ** depth;
  const branches = leaves - 1;
  /** @type {<Item>(count: number, make: (index: number, tree: number) => Item) => Item[]} */
  const perTree = (count, make) => repeat(trees * count, (i) => make(i % count, Math.floor(i / count)));
  const nodes = branches + leaves;
  const integers = {
    nodes_treeids: perTree(nodes, (_, tree) => tree),
    nodes_nodeids: perTree(nodes, (node) => node),
    nodes_featureids: perTree(nodes, (node, tree) => (node + tree) % features),
    nodes_truenodeids: perTree(nodes, (node) => (node < branches ? 2 * node + 1 : 0)),
    nodes_falsenodeids: perTree(nodes, (node) => (node < branches ? 2 * node + 2 : 0)),
    nodes_missing_value_tracks_true: perTree(nodes, () => 0),
    target_treeids: perTree(leaves, (_, tree) => tree),
    target_nodeids: perTree(leaves, (leaf) => branches + leaf),
    target_ids: perTree(leaves, () => 0),
  };
  const attributes = [
    ...Object.entries(integers).map(([name, list]) => ({ 1: name, 8: list, 20: 7 })),
    { 1: "nodes_modes", 9: perTree(nodes, (node) => (node < branches ? "BRANCH_LEQ" : "LEAF")), 20: 8 },
    { 1: "nodes_values", 7: noise([trees, nodes]), 20: 6 },
    { 1: "target_weights", 7: noise([trees, leaves]), 20: 6 },
    { 1: "n_targets", 3: 1, 20: 2 },
  ];
  const node = { 1: "x", 2: "y", 4: "TreeEnsembleRegressor", 5: attributes, 7: "ai.onnx.ml" };
  const opsets = [{ 2: 17 }, { 1: "ai.onnx.ml", 2: 3 }];
  return encode({ 1: 8, 7: graph({ x: ["rows", features] }, { y: ["rows", 1] }, [node]), 8: opsets });
}
