export const MORE_CELLS = {};
