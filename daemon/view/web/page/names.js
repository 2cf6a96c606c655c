// Which part of a long name can be left out when there is little room.

/**
 * Splits a name into its qualifier and the rest: a Go import path from the package, C++ and Rust
 * namespaces from the function, a Java package from the class. Parameters and templates are not looked into.
 * @param {string} name
 * @returns {[qualifier: string, rest: string]}
 */
export function splitName(name) {
  let cut = /^(?:[a-z][a-z0-9_]*\.)+(?=[A-Z][\w$]*\.[\w$<])/.exec(name)?.[0].length ?? 0;
  for (let at = 0, depth = 0; at < name.length - 2 && !name.startsWith("operator", cut); at++) {
    const character = name[at];
    if ("<([{".includes(character)) depth++;
    else if (">)]}".includes(character)) depth--;
    else if (depth === 0 && character === "/") cut = at + 1;
    else if (depth === 0 && name.startsWith("::", at)) cut = at + 2;
  }
  return [name.slice(0, cut), name.slice(cut)];
}
