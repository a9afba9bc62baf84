export const MORE_WIRE = {};
