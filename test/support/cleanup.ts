const deferred = [];

/** Has something done when the present test ends. */
export const defer = (action) => void deferred.push(action);

export async function cleanUp(failed = false) {
  while (deferred.length) await deferred.pop()(failed);
}
