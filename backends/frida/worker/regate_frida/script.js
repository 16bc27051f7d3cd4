// Runs a caller's script, with `regate` in its scope. NAMES maps the names of the notebook and the file to addresses.

globalThis.regate = {
  at(place) {
    if (!findFile()) throw new Error("this process has not loaded the session's binary");
    if (Object.hasOwn(NAMES, place)) return toProcess(NAMES[place]);
    if (typeof place === "string" && !/^0x[0-9a-f]+$/i.test(place)) {
      throw new Error(`there is no name ${JSON.stringify(place)} in the notebook, or in both the file and this script`);
    }
    return toProcess(place);
  },
  fileAddress: (address) => toFile(ptr(address)),
};

function plain(_, value) {
  if (value instanceof ArrayBuffer) {
    return Array.from(new Uint8Array(value), (byte) => byte.toString(16).padStart(2, "0")).join("");
  }
  return typeof value === "bigint" ? value.toString() : value;
}

// The script may give the name another meaning.
const defer = setImmediate;

rpc.exports.evaluate = async (name, source) => {
  let value;
  try {
    value = await Script.evaluate(`${name}.js`, source);
  } catch (error) {
    const frames = String(error?.stack).split("\n").filter((line) => line.includes(`(${name}.js:`));
    return { error: [String(error), ...frames].join("\n") };
  }
  // What it put off with `setImmediate` runs first, and so its messages come before this answer.
  await new Promise((resolve) => defer(resolve));
  try {
    return { value: JSON.stringify(value, plain) };
  } catch {
    return { value: JSON.stringify(String(value)) };
  }
};
